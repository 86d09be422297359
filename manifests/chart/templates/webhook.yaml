apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
  {{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ .Release.Name }}-serving
  {{- end }}
webhooks:
  - name: validate.podfit.internal
    admissionReviewVersions: [v1]
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    sideEffects: {{ ternary "NoneOnDryRun" "None" .Values.events }}
    clientConfig:
      {{- if .Values.tls.existingSecret }}
      caBundle: {{ required "tls.existingSecret needs tls.caBundle" .Values.tls.caBundle | b64enc }}
      {{- end }}
      service:
        name: {{ .Release.Name | quote }}
        namespace: {{ .Release.Namespace | quote }}
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ concat (list "kube-system" .Release.Namespace) .Values.webhook.excludeNamespaces | uniq | toJson }}
        - key: podfit/mode
          operator: NotIn
          values: ["off"]
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [replicationcontrollers]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets, deployments, replicasets, statefulsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [cronjobs, jobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [argoproj.io]
        apiVersions: [v1alpha1]
        resources: [rollouts]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [apps.kruise.io]
        apiVersions: [v1alpha1]
        resources: [clonesets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- with .Values.webhook.extraRules }}
      {{- toYaml . | nindent 6 }}
      {{- end }}

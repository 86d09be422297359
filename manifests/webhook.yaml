apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: podfit
webhooks:
  - name: validate.podfit.internal
    admissionReviewVersions: [v1]
    # If podfit is down or slow, everything is admitted.
    failurePolicy: Ignore
    timeoutSeconds: 2
    # The side effect is an Event. Without --events this can be None.
    sideEffects: NoneOnDryRun
    clientConfig:
      # podfit writes the caBundle.
      service:
        name: podfit
        namespace: podfit
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, podfit]
        - key: podfit/mode
          operator: NotIn
          values: ["off"]
    rules:
      # What bears on scheduling cannot get worse in a Pod that exists, so its updates are left alone.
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

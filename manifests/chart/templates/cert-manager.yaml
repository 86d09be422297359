{{- if .Values.certManager.enabled }}
{{- if not .Values.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "podfit.metadata" (list . "-self-signed") }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "podfit.metadata" (list . "-ca") }}
spec:
  isCA: true
  commonName: podfit CA
  secretName: {{ .Release.Name }}-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    # A renewed authority with the same key still vouches for what the old one signed.
    rotationPolicy: Never
  issuerRef:
    name: {{ .Release.Name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "podfit.metadata" (list . "-ca") }}
spec:
  ca:
    secretName: {{ .Release.Name }}-ca
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "podfit.metadata" (list . "-serving") }}
spec:
  secretName: {{ .Release.Name }}-serving
  dnsNames:
    - {{ .Release.Name }}.{{ .Release.Namespace }}.svc
  privateKey:
    algorithm: ECDSA
  issuerRef:
    {{- .Values.certManager.issuerRef | default (dict "name" (print .Release.Name "-ca")) | toYaml | nindent 4 }}
{{- end }}

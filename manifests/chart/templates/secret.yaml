{{- if not (include "podfit.mountedSecret" .) }}
# podfit fills this with its certificate.
apiVersion: v1
kind: Secret
{{ include "podfit.metadata" (list . "-tls") }}
type: Opaque
{{- end }}

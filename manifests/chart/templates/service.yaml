apiVersion: v1
kind: Service
{{ include "podfit.metadata" (list . "") }}
spec:
  selector:
    {{- include "podfit.labels" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: admin
      port: 8080
      targetPort: admin

apiVersion: v1
kind: Service
metadata:
  name: podfit
  namespace: podfit
spec:
  selector:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: podfit
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: admin
      port: 8080
      targetPort: admin

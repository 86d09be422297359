# Any general node could run a replica, but only two have room for one now.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: shop
spec:
  replicas: 3
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      containers:
        - name: worker
          image: python:3.13
          resources:
            requests:
              cpu: 2
              memory: 2Gi

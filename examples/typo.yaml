# Kubernetes accepts this Deployment, and its pods stay Pending: the nodes say ssd.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 2
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      nodeSelector:
        disktype: sdd
      containers:
        - name: search
          image: opensearchproject/opensearch:3
          resources:
            requests: {cpu: 500m, memory: 2Gi}

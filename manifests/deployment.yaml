apiVersion: apps/v1
kind: Deployment
metadata:
  name: podfit
  namespace: podfit
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: podfit
      app.kubernetes.io/instance: podfit
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podfit
        app.kubernetes.io/instance: podfit
    spec:
      serviceAccountName: podfit
      terminationGracePeriodSeconds: 30
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podfit
              app.kubernetes.io/instance: podfit
      securityContext:
        # The image supplies the user, so that OpenShift can choose another.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: podfit
          # No image is published: docs/install.md shows how to build one and point this at it.
          image: podfit:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=:8443
            - --admin-listen=:8080
            - --config=/etc/podfit/policy/policy.yaml
            - --log-format=json
            - --drain-delay=5s
            - --events
            - --tls-secret=podfit-tls
            - --webhook-config=podfit
            - --state-configmap=podfit/podfit-state
          ports:
            - name: webhook
              containerPort: 8443
            - name: admin
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 192Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: policy
              mountPath: /etc/podfit/policy
              readOnly: true
      volumes:
        - name: policy
          configMap:
            name: podfit-policy

apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podfit-ca
  namespace: podfit
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: podfit
spec:
  isCA: true
  commonName: podfit CA
  secretName: podfit-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    # A renewed authority with the same key still vouches for what the old one signed.
    rotationPolicy: Never
  issuerRef:
    name: podfit-self-signed
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podfit-serving
  namespace: podfit
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: podfit
spec:
  secretName: podfit-serving
  dnsNames:
    - podfit.podfit.svc
  privateKey:
    algorithm: ECDSA
  issuerRef:
    name: podfit-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podfit-self-signed
  namespace: podfit
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: podfit
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podfit-ca
  namespace: podfit
  labels:
    app.kubernetes.io/name: podfit
    app.kubernetes.io/instance: podfit
spec:
  ca:
    secretName: podfit-ca


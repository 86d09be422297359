apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../../manifests, certificates.yaml]
components: [../mounted]

patches:
  - patch: |
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        name: podfit
        annotations:
          cert-manager.io/inject-ca-from: podfit/podfit-serving

apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: workflow, annotations: {example.com/pods: "1"}}
spec:
  entrypoint: main
  templates:
    - name: main
      nodeSelector: {disk: ssd}
      dag: {tasks: [{name: first, template: work}, {name: second, template: work}]}
    - name: work
      container: {image: app, resources: {requests: {cpu: 1}}}
    - name: unused
      container: {image: app, resources: {requests: {cpu: 1000}}}
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: cronworkflow, annotations: {example.com/pods: "1"}}
spec:
  workflowSpec:
    entrypoint: main
    templates:
      - name: main
        nodeSelector: {disk: ssd}
        dag: {tasks: [{name: first, template: work}, {name: second, template: work}]}
      - name: work
        container: {image: app, resources: {requests: {cpu: 1}}}
      - name: unused
        container: {image: app, resources: {requests: {cpu: 1000}}}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: workflowtemplate, annotations: {example.com/pods: "1"}}
spec:
  entrypoint: main
  templates:
    - name: main
      nodeSelector: {disk: ssd}
      dag: {tasks: [{name: first, template: work}, {name: second, template: work}]}
    - name: work
      container: {image: app, resources: {requests: {cpu: 1}}}
    - name: unused
      container: {image: app, resources: {requests: {cpu: 1000}}}
---
apiVersion: argoproj.io/v1alpha1
kind: ClusterWorkflowTemplate
metadata: {name: clusterworkflowtemplate, annotations: {example.com/pods: "1"}}
spec:
  entrypoint: main
  templates:
    - name: main
      nodeSelector: {disk: ssd}
      dag: {tasks: [{name: first, template: work}, {name: second, template: work}]}
    - name: work
      container: {image: app, resources: {requests: {cpu: 1}}}
    - name: unused
      container: {image: app, resources: {requests: {cpu: 1000}}}

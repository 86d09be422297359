apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata: {name: kafkanodepool, annotations: {example.com/pods: "3"}, labels: {strimzi.io/cluster: kafka}}
spec:
  replicas: 3
  roles: [broker]
  storage: {type: jbod, volumes: [{id: 0, type: persistent-claim, size: 1Gi}]}
  template:
    pod:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [ssd]}]}]
---
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata: {name: kafka, annotations: {example.com/pods: "1"}}
spec:
  kafka: {rack: {topologyKey: topology.kubernetes.io/zone}}
  entityOperator:
    topicOperator: {}
    template:
      pod:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [ssd]}]}]
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaConnect
metadata: {name: kafkaconnect, annotations: {example.com/pods: "2"}}
spec:
  replicas: 2
  template:
    pod:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [ssd]}]}]
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaMirrorMaker2
metadata: {name: kafkamirrormaker2, annotations: {example.com/pods: "2"}}
spec:
  replicas: 2
  template:
    pod:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [ssd]}]}]
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaBridge
metadata: {name: kafkabridge, annotations: {example.com/pods: "2"}}
spec:
  replicas: 2
  template:
    pod:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [ssd]}]}]

apiVersion: v2
name: podfit
description: An admission webhook that refuses Pods and workloads that no node could ever run
type: application
version: 0.1.0
appVersion: 0.1.0

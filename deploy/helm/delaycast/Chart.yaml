apiVersion: v2
name: delaycast
description: Measures and forecasts network delay and traffic, as shards of one site or from every node.
type: application
version: 0.1.0
# A StatefulSet's pods have their index as a label from 1.28.
kubeVersion: ">=1.28.0-0"

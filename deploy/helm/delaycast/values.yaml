# docs/kubernetes.md explains these.

# Required. No image is published: build deploy/Dockerfile and push it to your own registry.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# "shards" splits the hosts between the pods of a StatefulSet. "nodes" watches all of them from every node.
mode: shards
shards: 1

# config.toml, written as YAML. Secrets are refused here. A path like secrets/NAME/KEY or configmaps/NAME/KEY is that key
# of an existing Secret or ConfigMap, which the chart then mounts:
#
#   config:
#     ping:
#       hosts: [192.0.2.1, "tcp://192.0.2.2:443"]
#     influxdb:
#       url: http://influxdb.monitoring:8086
#       token_file: secrets/delaycast/influxdb-token
#     http:
#       password_file: secrets/delaycast/web-password
#     notify:
#       - url_file: secrets/delaycast/notify-url
config: {}

# More hosts, one a line: --set-file hosts=hosts.txt
hosts: ""

# Of the page, /metrics and the health checks.
port: 9437

# Each shard's volume. The store is held to 80% of it, unless config.store.max_size says otherwise.
volume:
  size: 8Gi
  storageClassName: null

# These two need a namespace whose Pod Security level is privileged.
# Measure from the node's own network, and watch its interfaces in mode "nodes".
hostNetwork: false
# In mode "nodes", a folder on each node for the store. Without one, the store goes when its pod does.
hostPath: ""

resources:
  requests:
    cpu: 100m
    memory: 256Mi

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

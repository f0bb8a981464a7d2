{{- $sharded := eq .Values.mode "shards" -}}
{{- if not .Values.image }}{{ fail "set image: none is published, so build deploy/Dockerfile and push it to a registry of yours" }}{{ end -}}
{{- if and $sharded .Values.hostPath }}{{ fail "hostPath is for mode nodes; each shard has a volume" }}{{ end -}}
{{- if and (not $sharded) (gt (int .Values.shards) 1) }}{{ fail "in mode nodes each node watches every host, so give no shards" }}{{ end -}}
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "DaemonSet" $sharded }}
metadata:
  {{- include "delaycast.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "delaycast.selector" . | nindent 6 }}
  {{- if $sharded }}
  serviceName: {{ include "delaycast.name" . }}
  replicas: {{ .Values.shards }}
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: {{ .Values.volume.size }}
        {{- if kindIs "string" .Values.volume.storageClassName }}
        storageClassName: {{ quote .Values.volume.storageClassName }}
        {{- end }}
  {{- end }}
  template:
    {{- include "delaycast.pod" . | nindent 4 }}

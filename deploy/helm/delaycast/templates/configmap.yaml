{{- include "delaycast.refuseSecrets" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "delaycast.metadata" . | nindent 2 }}
data:
  config.toml: |
    {{- include "delaycast.config" . | nindent 4 }}
  {{- with .Values.hosts }}
  hosts.txt: {{ toJson . }}
  {{- end }}

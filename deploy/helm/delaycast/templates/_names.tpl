{{/* A pod's revision label adds 11 characters to this, and may have 63. */}}
{{- define "delaycast.name" -}}
{{ ternary .Release.Name (printf "%s-delaycast" .Release.Name) (contains "delaycast" .Release.Name) | replace "." "-" | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "delaycast.selector" -}}
app.kubernetes.io/name: delaycast
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "delaycast.metadata" -}}
name: {{ include "delaycast.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "delaycast.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

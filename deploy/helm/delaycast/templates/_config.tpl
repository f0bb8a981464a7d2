{{/* A value as inline TOML. Helm's own toToml would write the label `rack: 12` as 12.0. */}}
{{- define "delaycast.toml" -}}
{{- if kindIs "map" . -}}
{ {{ include "delaycast.pairs" . | trim | replace "\n" ", " }} }
{{- else if kindIs "slice" . -}}
[{{ range . }}{{ include "delaycast.toml" . }}, {{ end }}]
{{- else -}}
{{ toJson . }}
{{- end -}}
{{- end }}

{{- define "delaycast.pairs" -}}
{{- range $key, $value := . }}
{{- if not (kindIs "invalid" $value) }}
{{ toJson $key }} = {{ include "delaycast.toml" $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "delaycast.volumeBytes" -}}
{{- $units := dict "M" 1e6 "G" 1e9 "T" 1e12 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{ mul (regexFind "^[0-9]+" .) (get $units (regexFind "[A-Za-z]+$" .)) }}
{{- end }}

{{/* config.toml: the user's config, with what a pod needs where that says nothing. */}}
{{- define "delaycast.config" -}}
{{- $config := deepCopy .Values.config }}
{{- $defaults := dict "http" (dict "listen" (printf "0.0.0.0:%d" (int .Values.port))) }}
{{- $_ := set $defaults "store" (dict "max_size" (div (mul (include "delaycast.volumeBytes" .Values.volume.size) 4) 5)) }}
{{- if not (and .Values.hostNetwork (eq .Values.mode "nodes")) }}
{{- $_ := set $defaults "traffic" (dict "interfaces" list) }}
{{- end }}
{{- if .Values.hosts }}
{{- if dig "ping" "hosts_file" "" $config }}{{ fail "give hosts or config.ping.hosts_file, not both" }}{{ end }}
{{- $_ := set $defaults "ping" (dict "hosts_file" "hosts.txt") }}
{{- end }}
{{- range $name, $table := $defaults }}
{{- $own := get $config $name | default dict }}
{{- range $key, $value := $table }}{{ if not (hasKey $own $key) }}{{ $_ := set $own $key $value }}{{ end }}{{ end }}
{{- $_ := set $config $name $own }}
{{- end }}
{{- if not (regexMatch (printf `^(0\.0\.0\.0|\[::\]):%d$` (int .Values.port)) (toString $config.http.listen)) }}
{{- fail (printf "the health checks would not reach config.http.listen; give 0.0.0.0:%[1]d or [::]:%[1]d, or change port" (int .Values.port)) }}
{{- end }}
{{- if eq .Values.mode "shards" }}
{{- $_ := set $config "probe" ($config.probe | default .Release.Name) }}
{{- else if $config.probe }}
{{- fail "in mode nodes each probe is named after its node, so give no config.probe" }}
{{- end }}
{{- include "delaycast.pairs" $config | trim }}
{{- end }}

{{/* Anyone who may read a ConfigMap or a release's values would see these. Keys match as the daemon matches them. */}}
{{- define "delaycast.refuseSecrets" -}}
{{- $config := include "delaycast.config" . }}
{{- with regexFind `(?i)"\s*(community|(auth[-_ ]|priv[-_ ])?password|token)\s*" =` $config }}
{{- fail (printf "config has a secret, %s; put it in a Secret, and add _file to the key, with secrets/NAME/KEY as its value" (trimSuffix " =" .)) }}
{{- end }}
{{- if regexMatch `(?im)^"notify" = .*"\s*url\s*" =` $config }}
{{- fail "a notification's URL is a secret; put it in a Secret, and give url_file: secrets/NAME/KEY" }}
{{- end }}
{{- if regexMatch `(?i)https?://[^\s"]*\?|://[^\s"/]*@` (printf "%s\n%s" $config (regexReplaceAll `(?m)(^|\s)#.*` .Values.hosts "")) }}
{{- fail "a URL's login or query may be a secret; list such hosts in a Secret, and give config.ping.hosts_file: secrets/NAME/KEY" }}
{{- end }}
{{- end }}

{{/* The sources of /etc/delaycast: our ConfigMap, and just those keys of others that the config names. */}}
{{- define "delaycast.configSources" -}}
- configMap:
    name: {{ include "delaycast.name" . }}
{{- $paths := list }}
{{- range regexFindAll `(?i:(hosts|ca|community|password|token|url)[-_ ]file)" = "[^"]*` (include "delaycast.config" .) -1 }}
{{- $path := last (splitList `"` .) }}
{{- if regexMatch `^(secrets|configmaps)/[^/]+/[^/]+$` $path }}
{{- $paths = append $paths $path }}
{{- else if not (or (and $.Values.hosts (eq $path "hosts.txt")) (regexMatch `^/(etc|opt|usr|var)/` $path)) }}
{{- fail (printf "a pod has no file %s; write secrets/NAME/KEY or configmaps/NAME/KEY" $path) }}
{{- end }}
{{- end }}
{{- range uniq $paths }}
{{- $parts := splitList "/" . }}
- {{ ternary "secret" "configMap" (eq (first $parts) "secrets") }}:
    name: {{ index $parts 1 | quote }}
    items: [{ key: {{ last $parts | quote }}, path: {{ quote . }} }]
{{- end }}
{{- end }}

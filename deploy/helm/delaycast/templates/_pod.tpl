{{- define "delaycast.pod" -}}
{{- $sharded := eq .Values.mode "shards" -}}
metadata:
  labels:
    {{- merge (include "delaycast.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 4 }}
  annotations:
    # A new config rolls the pods.
    checksum/config: {{ print (include "delaycast.config" .) .Values.hosts | sha256sum | quote }}
    {{- with .Values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 60
  {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  {{- if .Values.hostNetwork }}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault
    {{- if not .Values.hostNetwork }}
    # Lets this group ping without a capability.
    sysctls:
      - { name: net.ipv4.ping_group_range, value: "10001 10001" }
    {{- end }}
  {{- if .Values.hostPath }}
  initContainers:
    # The kubelet makes the folder for root, and fsGroup does not apply to it.
    - name: own-state
      image: {{ quote .Values.image }}
      imagePullPolicy: {{ .Values.imagePullPolicy }}
      command: [chown, "10001:10001", /var/lib/delaycast]
      resources: {{ toJson .Values.resources }}
      securityContext:
        runAsNonRoot: false
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL], add: [CHOWN] }
      volumeMounts:
        - { name: state, mountPath: /var/lib/delaycast }
  {{- end }}
  containers:
    - name: delaycast
      image: {{ quote .Values.image }}
      imagePullPolicy: {{ .Values.imagePullPolicy }}
      {{- if $sharded }}
      args: [run, "--shard=$(POD_INDEX)/{{ .Values.shards }}"]
      env:
        - name: POD_INDEX
          valueFrom: { fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" } }
      {{- else }}
      args: [run, "--probe=$(NODE_NAME)"]
      env:
        - name: NODE_NAME
          valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
      {{- end }}
      ports:
        - { name: http, containerPort: {{ .Values.port }} }
      # A start may have a large store to migrate.
      startupProbe:
        httpGet: { path: /livez, port: http }
        periodSeconds: 5
        timeoutSeconds: 5
        failureThreshold: 360
      livenessProbe:
        httpGet: { path: /livez, port: http }
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: { path: /healthz, port: http }
        timeoutSeconds: 5
      resources: {{ toJson .Values.resources }}
      securityContext:
        readOnlyRootFilesystem: true
        {{- if .Values.hostNetwork }}
        # A pod may not set the node's sysctls, so it pings by the image's file capability, which counts as escalation.
        allowPrivilegeEscalation: true
        capabilities: { drop: [ALL], add: [NET_RAW] }
        {{- else }}
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
        {{- end }}
      volumeMounts:
        - { name: config, mountPath: /etc/delaycast, readOnly: true }
        - { name: state, mountPath: /var/lib/delaycast }
        - { name: tmp, mountPath: /tmp }
  volumes:
    - name: config
      projected:
        defaultMode: 288 # 0440
        sources:
          {{- include "delaycast.configSources" . | nindent 10 }}
    - { name: tmp, emptyDir: {} }
    {{- if .Values.hostPath }}
    - { name: state, hostPath: { path: {{ quote .Values.hostPath }}, type: DirectoryOrCreate } }
    {{- else if not $sharded }}
    - { name: state, emptyDir: { sizeLimit: {{ .Values.volume.size }} } }
    {{- end }}
{{- end }}

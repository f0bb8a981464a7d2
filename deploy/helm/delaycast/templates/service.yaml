# Headless, since each pod has a page of its own. That page is most needed while the pod is unwell.
apiVersion: v1
kind: Service
metadata:
  {{- include "delaycast.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "delaycast.selector" . | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.port }}, targetPort: http }

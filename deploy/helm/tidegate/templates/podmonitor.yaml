{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "tidegate.name" . }}
  labels: {{- merge (include "tidegate.labels" . | fromYaml) (.Values.podMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  # The alerts expect the job to be named tidegate.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "tidegate.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - { port: monitoring, path: /metrics }
{{- end }}

{{- include "tidegate.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tidegate.name" . }}
  labels: {{- include "tidegate.labels" . | nindent 4 }}
data: {{- merge (dict "tidegate.yaml" (include "tidegate.settings" .)) .Values.files | toYaml | nindent 2 }}

{{- if .Values.listeners }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tidegate.name" . }}
  labels: {{- include "tidegate.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.service.externalTrafficPolicy }}
  {{- end }}
  selector: {{- include "tidegate.selector" . | nindent 4 }}
  ports:
    {{- range .Values.listeners }}
    - { name: {{ quote .name }}, port: {{ int .servicePort }}, targetPort: {{ quote .name }} }
    {{- end }}
{{- end }}

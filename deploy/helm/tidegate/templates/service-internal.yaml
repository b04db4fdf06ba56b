{{- include "tidegate.check" . -}}
{{- with include "tidegate.internalPorts" . | fromYaml }}
# A Service of its own, so that these ports never reach a load balancer.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tidegate.name" $ }}-internal
  labels: {{- include "tidegate.labels" $ | nindent 4 }}
spec:
  type: ClusterIP
  selector: {{- include "tidegate.selector" $ | nindent 4 }}
  ports:
    {{- range $name, $port := . }}
    - { name: {{ $name }}, port: {{ int $port }}, targetPort: {{ $name }} }
    {{- end }}
{{- end }}

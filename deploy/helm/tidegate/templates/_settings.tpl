{{/* The sections that the pod and its Services must agree with. */}}
{{- define "tidegate.ownSettings" -}}
{{- $admin := omit .Values.admin "expose" -}}
{{- $_ := set $admin "listen" (ternary ":9901" "127.0.0.1:9901" (eq .Values.admin.expose true)) -}}
{{- $_ = set $admin "monitoring" ":9902" -}}
{{- $drain := dict "delay" (printf "%ds" (int .Values.drain.delaySeconds)) "deadline" (printf "%ds" (int .Values.drain.deadlineSeconds)) -}}
{{- $own := dict "admin" $admin "drain" $drain "data_dir" "/var/lib/tidegate" -}}
{{- $listen := list -}}
{{- range .Values.listeners -}}
{{- $listen = append $listen (set (omit . "name" "port" "servicePort") "address" (printf ":%d" (int .port))) -}}
{{- end -}}
{{- range $key, $section := dict "listen" $listen "redis" .Values.redis "nats" .Values.nats -}}
{{- if $section }}{{ $_ = set $own $key $section }}{{ end -}}
{{- end -}}
{{- toYaml $own -}}
{{- end -}}

{{/* The whole file. */}}
{{- define "tidegate.settings" -}}
{{ include "tidegate.ownSettings" . }}

{{ regexReplaceAll `\A((\s*#.*\n|\s*\n)*)---[ \t\r]*\n` .Values.config "${1}" }}
{{- end -}}

{{/*
A node refuses a whole edit that changes one of these, so their hash is in the pod's template, and such an edit replaces the pods.
The listeners' addresses are there already, as ports.
*/}}
{{- define "tidegate.restartHash" -}}
{{- $all := include "tidegate.settings" . | fromYaml -}}
{{- list (pick $all "connections" "source" "fleet" "redis" "nats") $all.admin.listen ($all.rls).listen ($all.tracing).endpoint | toJson | sha256sum -}}
{{- end -}}

{{/* The ports that are for the cluster alone, by name. */}}
{{- define "tidegate.internalPorts" -}}
{{- if .Values.admin.expose }}
admin: 9901
{{- end }}
{{- with (.Values.config | fromYaml).rls }}
grpc-rls: {{ regexFind `\d+$` .listen }}
{{- end }}
{{- end -}}

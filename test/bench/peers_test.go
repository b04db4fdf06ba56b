package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/tidegate/tidegate/test/harness"
)

// duty is what a proxy is set up for. The fields that templates read are exported.
type duty struct {
	upstream string
	// TLS, H2C and Logging are beyond what nginx and HAProxy are set up for here.
	TLS          *harness.Certificate
	H2C, Logging bool
	// Streaming has nginx and HAProxy pass a reply on as it comes, as the others do by themselves.
	Streaming bool
}

// setup is all that a template of settings can name.
type setup struct {
	duty
	Address, Upstream, Folder string
	Connections               int
}

func (d duty) setup(b *testing.B) setup {
	return setup{d, harness.ReserveAddress(b), d.upstream, b.TempDir(), mostConnections(b)}
}

func render(b *testing.B, text string, data any) string {
	var rendered strings.Builder
	check(b, template.Must(template.New("").Parse(text)).Execute(&rendered, data))
	return rendered.String()
}

// product is a proxy that can be compared.
type product struct {
	name  string
	start func(b *testing.B, d duty) server
}

// Each peer is one process, keeps its connections to the upstream, sets X-Forwarded-For and calls nobody else.
var (
	nginx       = peer("nginx", nginxProxy)
	haproxy     = peer("HAProxy", haproxyProxy)
	traefik     = peer("Traefik", func(b *testing.B, s setup) *exec.Cmd { return traefikProxy(b, s, "") })
	fastTraefik = peer("Traefik, fast proxy", func(b *testing.B, s setup) *exec.Cmd { return traefikProxy(b, s, "experimental: { fastProxy: {} }") })
	caddy       = peer("Caddy", caddyProxy)
)

func peer(name string, command func(*testing.B, setup) *exec.Cmd) product {
	return product{name, func(b *testing.B, d duty) server {
		s := d.setup(b)
		return startRival(b, s.Address, onProxyCore(command(b, s)))
	}}
}

func nginxProxy(b *testing.B, s setup) *exec.Cmd {
	return nginxCommand(b, render(b, `upstream app { server {{.Upstream}}; keepalive 256; keepalive_requests 100000000; }
  server {
    listen {{.Address}} backlog=4096;
    location / {
      proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_set_header X-Forwarded-For $remote_addr;
      {{if .Streaming}}proxy_buffering off;{{end}}
    }
  }`, s))
}

// nginxCommand runs one worker, without a master, on those lines of the http block.
func nginxCommand(b *testing.B, http string) *exec.Cmd {
	file := writeFile(b, "nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events { worker_connections %d; }
http {
  access_log off; keepalive_requests 100000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  %s
}
`, 2*mostConnections(b), http))
	return exec.Command("nginx", "-e", "stderr", "-p", filepath.Dir(file), "-c", file)
}

func haproxyProxy(b *testing.B, s setup) *exec.Cmd {
	return haproxyCommand(b, render(b, `global
  nbthread 1
  maxconn {{.Connections}}
defaults
  mode http
  timeout connect 5s
  timeout client 5m
  timeout server 5m
listen app
  bind {{.Address}}
  option forwardfor
  {{if .Streaming}}option http-no-delay{{end}}
  http-reuse always
  server app {{.Upstream}}
`, s))
}

func haproxyCommand(b *testing.B, settings string) *exec.Cmd {
	return exec.Command("haproxy", "-db", "-f", writeFile(b, "haproxy.conf", settings))
}

func traefikProxy(b *testing.B, s setup, more string) *exec.Cmd {
	routes := writeFile(b, "routes.yaml", render(b, `http:
  routers:
    all: { rule: 'PathPrefix("/")', service: app{{if .TLS}}, tls: {}{{end}} }
  services:
    app: { loadBalancer: { servers: [{ url: "{{if .H2C}}h2c{{else}}http{{end}}://{{.Upstream}}" }] } }
{{with .TLS}}tls: { stores: { default: { defaultCertificate: { certFile: "{{.CertFile}}", keyFile: "{{.KeyFile}}" } } } }{{end}}
`, s))
	return exec.Command("traefik", "--configFile", writeFile(b, "traefik.yaml", render(b, `global: { checkNewVersion: false, sendAnonymousUsage: false }
log: { level: ERROR }
entryPoints: { web: { address: "{{.Address}}" } }
serversTransport: { maxIdleConnsPerHost: 256 }
{{if .Logging}}accessLog: { filePath: "{{.Folder}}/access.log", format: json, bufferingSize: 100 }{{end}}
`, s)+fmt.Sprintf("providers: { file: { filename: %q, watch: false } }\n%s\n", routes, more)))
}

func caddyProxy(b *testing.B, s setup) *exec.Cmd {
	_, port, _ := strings.Cut(s.Address, ":")
	cmd := exec.Command("caddy", "run", "--adapter", "caddyfile", "--config", writeFile(b, "Caddyfile", render(b, `{
	admin off
	auto_https off
	ocsp_stapling off
	persist_config off
	skip_install_trust
	storage file_system "{{.Folder}}"
	servers {
		protocols h1 {{if .TLS}}h2{{else if .H2C}}h2c{{end}}
	}
}
{{if .TLS}}https{{else}}http{{end}}://:`+port+` {
	bind 127.0.0.1
	{{with .TLS}}tls "{{.CertFile}}" "{{.KeyFile}}"{{end}}
	{{if .Logging}}log {
		output file "{{.Folder}}/access.log" {
			roll_disabled
		}
	}{{end}}
	reverse_proxy {{.Upstream}} {
		transport http {
			versions {{if .H2C}}h2c{{else}}1.1{{end}}
			compression off
			keepalive_idle_conns_per_host 256
		}
	}
}
`, s)))
	cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+s.Folder, "XDG_CONFIG_HOME="+s.Folder)
	return cmd
}

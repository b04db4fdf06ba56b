package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/datadir"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

const (
	defaultConfig = "tidegate.yaml"
	systemConfig  = "/etc/tidegate/tidegate.yaml"
	tokenVariable = "TIDEGATE_ADMIN_TOKEN"
	fileVariable  = "TIDEGATE_CONFIG"
)

// whereabouts is what a command was told of the node that it is to talk to.
type whereabouts struct{ config, admin, token, tokenFile, ca string }

func (w *whereabouts) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&w.config, "config", "c", "", "the settings `FILE` of a node on this machine, which leads to its address and token (default: $"+fileVariable+", ./"+defaultConfig+", "+systemConfig+")")
	flags.StringVar(&w.admin, "admin", "", "the `URL` of a node's admin listener (default: $TIDEGATE_ADMIN)")
	flags.StringVar(&w.token, "token", "", "the `TOKEN`; other users of the machine can see it here, so prefer $"+tokenVariable)
	flags.StringVar(&w.tokenFile, "token-file", "", "a `FILE` that holds the token")
	flags.StringVar(&w.ca, "ca", "", "a PEM `FILE` of the authorities to verify an https listener against (default: $TIDEGATE_ADMIN_CA)")
}

// adminURL returns how a listener is reached from its own machine.
func adminURL(address string, secure bool) string {
	if host, port, _ := net.SplitHostPort(address); host == "" || net.ParseIP(host).IsUnspecified() {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	if secure {
		return "https://" + address
	}
	return "http://" + address
}

// localNode is what a settings file and its `data_dir` say of a node.
type localNode struct {
	url  string
	data datadir.Path
	// token is the operator's, which is empty if the file has none that this process can read.
	token    string
	settings *config.Document
	// denied is set if the node is that of a package, whose settings this user may not read.
	denied bool
}

// findLocal makes what it can of a file with mistakes, since that is when the commands are most needed.
func (w *whereabouts) findLocal() (localNode, error) {
	named := cmp.Or(w.config, os.Getenv(fileVariable))
	path := cmp.Or(named, defaultConfig)
	doc, err := config.LoadNode(path, os.LookupEnv)
	denied := false
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		system, err := config.LoadNode(systemConfig, os.LookupEnv)
		if denied = errors.Is(err, fs.ErrPermission); err == nil {
			path, doc = systemConfig, system
		}
	} else if named != "" && err != nil {
		return localNode{}, err
	}
	if doc != nil && doc.At == nil {
		doc = salvage(path)
	}
	doc = cmp.Or(doc, &config.Document{})
	node := localNode{data: datadir.Path(cmp.Or(doc.DataDir, filepath.Join(filepath.Dir(path), config.DefaultDataDir))), settings: doc, token: ownToken(doc.Admin), denied: denied}
	if node.url, _ = readLine(node.data.AdminURLFile()); node.url == "" {
		node.url = adminURL(string(cmp.Or(doc.Admin.Listen, config.DefaultAdmin)), doc.Admin.TLS != nil)
	}
	return node, nil
}

var (
	dataDirLine  = regexp.MustCompile(`(?m)^[ \t]*("?data_dir"?:.*?),?\r?$`)
	adminSection = regexp.MustCompile(`(?m)^admin:.*(?:\n(?:[ \t#].*|\r?$))*`)
)

// salvage reads the two settings that lead to a node out of a file that is not valid YAML. It returns nil if it cannot.
func salvage(path string) *config.Document {
	content, _ := config.Read(path)
	text, dataDir := string(yamldoc.Plain(content)), ""
	if match := dataDirLine.FindStringSubmatch(text); match != nil {
		dataDir = match[1] + "\n"
	}
	for _, part := range []string{dataDir + adminSection.FindString(text), dataDir} {
		doc, err := config.Load(path, func(name string) ([]byte, error) {
			if name == path {
				return []byte(part), nil
			}
			return config.Read(name)
		}, os.LookupEnv)
		if err == nil && doc.At != nil {
			return doc
		}
	}
	return nil
}

// ownToken returns the file's token with the most rights.
func ownToken(admin config.Admin) string {
	tokens := []auth.Token{admin.Token}
	for _, role := range []auth.Role{auth.Admin, auth.Viewer} {
		for _, name := range slices.Sorted(maps.Keys(admin.Tokens)) {
			if admin.Tokens[name].Role == role {
				tokens = append(tokens, admin.Tokens[name].Token)
			}
		}
	}
	return string(cmp.Or(slices.DeleteFunc(tokens, auth.Token.Hashed)...))
}

func readLine(path string) (string, error) {
	content, err := config.Read(path)
	return strings.TrimSpace(string(yamldoc.Plain(content))), err
}

// locate returns the client for the node.
func (w *whereabouts) locate() (*remote, error) {
	local, err := w.findLocal()
	if err != nil {
		return nil, err
	}
	address := cmp.Or(w.admin, os.Getenv("TIDEGATE_ADMIN"), local.url)
	if _, _, err := net.SplitHostPort(address); err == nil && !strings.Contains(address, "://") {
		address = adminURL(address, false)
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.User != nil || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the admin listener's address is not one like http://127.0.0.1:9901")
	}
	here := address == local.url || base.Hostname() == "localhost" || net.ParseIP(base.Hostname()).IsLoopback()
	token, err := w.findToken(local, here)
	if err != nil {
		return nil, err
	}
	trust, err := w.trust(local, address == local.url)
	return newRemote(base, token, trust), err
}

// findToken sends a token that it found by itself only to this machine, unless the file was named.
func (w *whereabouts) findToken(local localNode, here bool) (credential, error) {
	if w.tokenFile != "" {
		token, err := readLine(w.tokenFile)
		return credential{token, w.tokenFile}, err
	}
	for _, given := range []credential{{w.token, "--token"}, {os.Getenv(tokenVariable), "$" + tokenVariable + ", which comes before a settings file"}} {
		if given.secret = strings.TrimSpace(given.secret); given.secret != "" {
			return given, nil
		}
	}
	if !here && w.config == "" {
		return credential{}, fmt.Errorf("no token for that node: set %s, or give --token-file", tokenVariable)
	}
	token, err := local.readToken()
	return credential{token, "the settings on this machine; name that node's file with -c, or set " + tokenVariable}, err
}

func (n localNode) readToken() (string, error) {
	if n.token != "" {
		return n.token, nil
	}
	token, err := readLine(n.data.AdminTokenFile())
	if errors.Is(err, fs.ErrNotExist) && n.settings.At != nil {
		return "", n.missingToken()
	}
	if err != nil && n.denied {
		return "", fmt.Errorf("no token: this user may not read %s; use sudo, or set %s", systemConfig, tokenVariable)
	}
	if err != nil {
		return "", fmt.Errorf("no token: name the node's settings file with -c, or set %s (%w)", tokenVariable, err)
	}
	return token, nil
}

// missingToken says why neither the settings nor `data_dir` gave a token.
func (n localNode) missingToken() error {
	switch at := n.settings.At; {
	case at.Key("admin").Key("token").Present() || len(n.settings.Admin.Tokens) > 0:
		return fmt.Errorf("no token: those in the settings are hashes, reporters', or variables that are not set here; set %s", tokenVariable)
	case !at.Key("data_dir").Known():
		return fmt.Errorf("no token: data_dir has a mistake, or variables that are not set here; set %s", tokenVariable)
	}
	return fmt.Errorf("no node has run from these settings, since there is no %s; start one with `tidegate run`, or set %s", n.data.AdminTokenFile(), tokenVariable)
}

// trust takes a local node's own certificate as proof of it, whoever issued that and whatever names it has.
func (w *whereabouts) trust(local localNode, own bool) (*tls.Config, error) {
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if path := cmp.Or(w.ca, os.Getenv("TIDEGATE_ADMIN_CA")); path != "" {
		authorities, err := config.Read(path)
		if trust.RootCAs = x509.NewCertPool(); err == nil && !trust.RootCAs.AppendCertsFromPEM(yamldoc.Plain(authorities)) {
			err = fmt.Errorf("%s holds no certificate in PEM form", path)
		}
		return trust, err
	}
	if own && local.settings.AdminTLS != nil {
		if leaf := local.settings.AdminTLS.Leaf(); leaf != nil {
			trust.InsecureSkipVerify, trust.VerifyConnection = true, func(state tls.ConnectionState) error {
				if !state.PeerCertificates[0].Equal(leaf) {
					return errors.New("its certificate is not the one in admin.tls.cert")
				}
				return nil
			}
		}
	}
	return trust, nil
}

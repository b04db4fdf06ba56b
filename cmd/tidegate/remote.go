package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/record"
)

const (
	dialTimeout  = 5 * time.Second
	replyTimeout = time.Minute
	maxEvent     = 1 << 20
)

// remote is a node's admin API, which is all that the commands use.
type remote struct {
	base   string
	token  credential
	client *http.Client
}

// credential is a token, and where it was found.
type credential struct{ secret, source string }

func newRemote(base *url.URL, token credential, trust *tls.Config) *remote {
	return &remote{base: strings.TrimSuffix(strings.TrimRight(base.String(), "/"), admin.Root), token: token, client: &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig: trust, TLSHandshakeTimeout: dialTimeout, ResponseHeaderTimeout: replyTimeout,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// remoteCommand finishes a command that talks to a node.
func remoteCommand(cmd *cobra.Command, run func(ctx context.Context, node *remote, out *screen, args []string) error) *cobra.Command {
	var where whereabouts
	where.addFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON, for scripts")
	cmd.GroupID = liveGroup
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	takes := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if takes != nil && takes(cmd, args) != nil {
			return fmt.Errorf("wrong number of arguments; usage: %s", cmd.UseLine())
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		node, err := where.locate()
		if err != nil {
			return err
		}
		out := newScreen(cmd.OutOrStdout(), cmd.ErrOrStderr(), *asJSON)
		err = run(cmd.Context(), node, out, args)
		if problem, ok := errors.AsType[*admin.Problem](err); ok && *asJSON {
			out.json(problem)
		}
		return errors.Join(err, out.err)
	}
	return cmd
}

// completing returns a function that offers what the node lists. Completion stays quiet if it cannot be asked.
func completing(list func(context.Context, *remote) ([]cobra.Completion, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		flag := func(name string) string { return cmd.Flag(name).Value.String() }
		node, err := (&whereabouts{flag("config"), flag("admin"), flag("token"), flag("token-file"), flag("ca")}).locate()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
		defer cancel()
		offers, _ := list(ctx, node)
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func namesOf(section string) cobra.CompletionFunc {
	return completing(func(ctx context.Context, node *remote) ([]cobra.Completion, error) {
		return fetch[[]cobra.Completion](ctx, node, call{path: "/config/" + section})
	})
}

// call is one request. Its method is GET if left out, and its body is sent as JSON unless it is a document's bytes.
type call struct {
	method, path string
	query        url.Values
	ifMatch      string
	body         any
}

func (r *remote) send(ctx context.Context, c call) (*http.Response, error) {
	content, isDocument := c.body.([]byte)
	if c.body != nil && !isDocument {
		content, _ = json.Marshal(c.body) // the API's types always encode
	}
	request, err := http.NewRequestWithContext(ctx, c.method, r.base+admin.Root+c.path+"?"+c.query.Encode(), bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+r.token.secret)
	if request.Header.Set("Content-Type", "application/json"); isDocument {
		request.Header.Set("Content-Type", admin.YAML)
	}
	if c.ifMatch != "" {
		request.Header.Set("If-Match", c.ifMatch)
	}
	response, err := r.client.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("%s is not trusted: %w; use a name that its certificate has, and give its authority with --ca", r.base, untrusted.Err)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no answer from a node at %s: %w", r.base, failed.Err)
	}
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	problem := &admin.Problem{}
	if json.NewDecoder(response.Body).Decode(problem) != nil || problem.Detail == "" || problem.Reason == string(record.NoRoute) {
		return nil, fmt.Errorf("%s answered %s; is it the admin listener of a node?", r.base, response.Status)
	}
	if response.StatusCode == http.StatusUnauthorized {
		return nil, fmt.Errorf("%s: %w The one that was sent is from %s.", r.base, problem, r.token.source) //nolint:staticcheck // It continues the API's sentence.
	}
	problem.Detail = withFlags(problem.Detail)
	return nil, problem
}

// withFlags words the API's advice for the command line.
func withFlags(advice string) string { return strings.Replace(advice, "use force", "use --force", 1) }

func fetch[T any](ctx context.Context, r *remote, c call) (reply T, err error) {
	response, err := r.send(ctx, c)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return reply, fmt.Errorf("%s gave a reply that is not the admin API's: %w", r.base, err)
	}
	return reply, nil
}

// follow passes on server-sent events until the stream ends, which is an error.
func (r *remote) follow(ctx context.Context, c call, each func(event string, data []byte) error) error {
	response, err := r.send(ctx, c)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines, event := bufio.NewScanner(response.Body), ""
	for lines.Buffer(nil, maxEvent); lines.Scan(); {
		if name, ok := strings.CutPrefix(lines.Text(), "event: "); ok {
			event = name
		} else if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok {
			if err := each(event, data); err != nil {
				return err
			}
		}
	}
	// A stream ends without a word, so another call shows whether the token or the node has gone.
	_, err = fetch[admin.Session](ctx, r, call{path: "/session"})
	return fmt.Errorf("the stream ended: %w", cmp.Or(err, lines.Err(), io.EOF))
}

// Package expression runs the expressions that settings may hold, over a request and its caller.
package expression

import (
	"errors"
	"fmt"
	"net/textproto"
	"reflect"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
)

// facts is what an expression can read.
type facts struct {
	Method        string   `expr:"method"`
	Host          string   `expr:"host"`
	Path          string   `expr:"path"`
	IP            string   `expr:"ip"`
	ContentLength int      `expr:"content_length"`
	Route         string   `expr:"route"`
	Upstream      string   `expr:"upstream"`
	Release       string   `expr:"release"`
	Consumer      string   `expr:"consumer"`
	Groups        []string `expr:"groups"`
	Tier          string   `expr:"tier"`
	GRPCService   string   `expr:"grpc_service"`
	GRPCMethod    string   `expr:"grpc_method"`

	Model        string  `expr:"model"`
	InputTokens  int     `expr:"input_tokens"`
	OutputTokens int     `expr:"output_tokens"`
	CachedTokens int     `expr:"cached_tokens"`
	Spend        float64 `expr:"spend"`

	Header func(string) string        `expr:"header"`
	Cookie func(string) string        `expr:"cookie"`
	Query  func(string) string        `expr:"query"`
	Claim  func(string) string        `expr:"claim"`
	Param  func(string) string        `expr:"param"`
	From   func(string) (bool, error) `expr:"from"`
}

func factsOf(req *gate.Request) *facts {
	rec := req.Record
	read := func(kind selector.Kind) func(string) string {
		return func(name string) string {
			if kind == selector.Header {
				name = textproto.CanonicalMIMEHeaderKey(name)
			}
			return selector.Selector{Kind: kind, Name: name}.Value(req)
		}
	}
	// The method and the path are those that a route matches, so that another spelling cannot avoid a limit.
	return &facts{
		Method: strings.ToUpper(req.HTTP.Method), Host: rec.Host, Path: selector.Selector{Kind: selector.Path}.Value(req), IP: rec.Client.String(),
		ContentLength: int(req.HTTP.ContentLength), Route: rec.Route, Upstream: rec.Upstream, Release: rec.Release,
		Consumer: rec.Consumer, Groups: rec.Groups, Tier: rec.Tier, Model: rec.Model(),
		GRPCService: selector.Selector{Kind: selector.GRPCService}.Value(req), GRPCMethod: selector.Selector{Kind: selector.GRPCMethod}.Value(req),
		Header: read(selector.Header), Cookie: read(selector.Cookie), Query: read(selector.Query), Claim: read(selector.Claim), Param: read(selector.Param),
		From: func(text string) (bool, error) {
			network, err := units.ParseNetwork(text)
			return network.Contains(rec.Client), err
		},
	}
}

// Program is an expression that has been checked. The zero value is one that was left out.
type Program struct{ program *vm.Program }

// Given reports whether there is an expression.
func (e Program) Given() bool { return e.program != nil }

// Compile checks the names and types, and that the result is of one of the kinds, which wanted puts in words.
func (e *Program) Compile(text []byte, wanted string, kinds ...reflect.Kind) (err error) {
	e.program, err = expr.Compile(string(text), expr.Env(&facts{}))
	if located, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("is not a usable expression: %s, at character %d%s", located.Message, located.Column+1, namesHint(located.Message))
	} else if err != nil {
		return fmt.Errorf("is not a usable expression: %w", err)
	}
	if call, found := ast.Find(e.program.Node(), isFromNoNetwork).(*ast.CallNode); found {
		return fmt.Errorf(`is not a usable expression: %s has no network; write one like from("10.0.0.0/8")`, call)
	}
	if comparison := ast.Find(e.program.Node(), comparesLowerCaseMethod); comparison != nil {
		return fmt.Errorf("is not a usable expression: in %s, write the method in capitals", comparison)
	}
	gives := e.program.Node().Type()
	for _, kind := range append(kinds, reflect.Interface) {
		if gives != nil && gives.Kind() == kind {
			return nil
		}
	}
	return fmt.Errorf("must give %s, and gives %v", wanted, gives)
}

// Reads reports whether the expression has any of the names.
func (e Program) Reads(names ...string) bool {
	return e.Given() && ast.Find(e.program.Node(), func(node ast.Node) bool {
		identifier, isName := node.(*ast.IdentifierNode)
		return isName && slices.Contains(names, identifier.Value)
	}) != nil
}

// isFromNoNetwork finds a call that would fail for every request.
func isFromNoNetwork(node ast.Node) bool {
	call, isCall := node.(*ast.CallNode)
	if !isCall || call.Callee.String() != "from" || len(call.Arguments) != 1 {
		return false
	}
	text, isText := call.Arguments[0].(*ast.StringNode)
	if !isText {
		return false
	}
	_, err := units.ParseNetwork(text.Value)
	return err != nil
}

// comparesLowerCaseMethod finds a comparison that would give the same for every request.
func comparesLowerCaseMethod(node ast.Node) bool {
	comparison, isBinary := node.(*ast.BinaryNode)
	if !isBinary || comparison.Operator != "==" && comparison.Operator != "!=" || comparison.Left.String() != "method" {
		return false
	}
	text, isText := comparison.Right.(*ast.StringNode)
	return isText && text.Value != strings.ToUpper(text.Value)
}

func namesHint(message string) string {
	if !strings.HasPrefix(message, "unknown name") {
		return ""
	}
	var names []string
	for field := range reflect.TypeFor[facts]().Fields() {
		if names = append(names, field.Tag.Get("expr")); field.Type.Kind() == reflect.Func {
			names[len(names)-1] += `("…")`
		}
	}
	return "; put text in quotes, or use one of " + strings.Join(names, ", ")
}

// Facts works out what expressions read once for a request, and only if one needs it.
type Facts struct {
	Request *gate.Request
	facts   *facts
}

// Run returns nil for an error. A call's tokens are those that it is likely to use.
func (e Program) Run(f *Facts) any {
	var tokens record.Tokens
	if forecast := f.Request.Forecast; forecast != nil {
		tokens = forecast.Likely
	}
	return e.RunWith(f, tokens)
}

// RunWith is Run for a call of those tokens.
func (e Program) RunWith(f *Facts, tokens record.Tokens) any {
	if f.facts == nil {
		f.facts = factsOf(f.Request)
	}
	f.facts.InputTokens, f.facts.OutputTokens, f.facts.CachedTokens, f.facts.Spend = int(tokens.Input), int(tokens.Output), int(tokens.Cached), 0
	if tokens.Spend != nil {
		f.facts.Spend = *tokens.Spend
	}
	value, _ := expr.Run(e.program, f.facts)
	return value
}

// Condition is a `when`.
type Condition struct{ Program }

// UnmarshalText checks the expression's names and types.
func (c *Condition) UnmarshalText(text []byte) error {
	return c.Compile(text, "true or false", reflect.Bool)
}

// Holds is true for a condition that was left out, and onError for one that fails.
func (c Condition) Holds(f *Facts, onError bool) bool {
	if !c.Given() {
		return true
	}
	holds, valid := c.Run(f).(bool)
	return holds || !valid && onError
}

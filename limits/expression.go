package limits

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/textproto"
	"reflect"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/tidegate/tidegate/internal/gate"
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
		Consumer: rec.Consumer, Groups: rec.Groups, Tier: rec.Tier,
		Header: read(selector.Header), Cookie: read(selector.Cookie), Query: read(selector.Query), Claim: read(selector.Claim), Param: read(selector.Param),
		From: func(text string) (bool, error) {
			network, err := parseNetwork(text)
			return network.Contains(rec.Client), err
		},
	}
}

func parseNetwork(text string) (netip.Prefix, error) {
	var network units.Network
	err := network.UnmarshalText([]byte(text))
	return network.Prefix, err
}

// expression is one that has been checked. The zero value is one that was left out.
type expression struct{ program *vm.Program }

func (e *expression) compile(text []byte, wanted string, kinds ...reflect.Kind) (err error) {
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
	_, err := parseNetwork(text.Value)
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

// lazyFacts works them out once for a request, and only if an expression needs them.
type lazyFacts struct {
	req   *gate.Request
	facts *facts
}

// run returns nil for an error.
func (e expression) run(l *lazyFacts) any {
	if l.facts == nil {
		l.facts = factsOf(l.req)
	}
	value, _ := expr.Run(e.program, l.facts)
	return value
}

// Condition is a limit's `when`.
type Condition struct{ expression }

// UnmarshalText checks the expression's names and types.
func (c *Condition) UnmarshalText(text []byte) error {
	return c.compile(text, "true or false", reflect.Bool)
}

// holds is true after an error, or a caller who could cause one would escape the limit.
func (c Condition) holds(l *lazyFacts) bool { return c.program == nil || c.run(l) != false }

// Cost is a limit's `cost`.
type Cost struct{ expression }

// UnmarshalText checks the expression's names and types.
func (c *Cost) UnmarshalText(text []byte) error {
	if number := strings.TrimPrefix(string(text), "-"); len(number) < len(text) && strings.Trim(number, "0123456789.") == "" {
		return errors.New("is below zero")
	}
	return c.compile(text, "a number", reflect.Int, reflect.Float64)
}

// of rounds a fraction up. A cost that is negative, not a number or an error counts as one, and is not valid.
func (c Cost) of(l *lazyFacts) (cost int64, valid bool) {
	if c.program == nil {
		return 1, true
	}
	number := math.NaN()
	switch value := c.run(l).(type) {
	case int:
		number = float64(value)
	case float64:
		number = value
	}
	if !(number >= 0) {
		return 1, false
	}
	return int64(min(math.Ceil(number), 2*units.MaxCount)), true
}

package dialect

import "github.com/go-json-experiment/json/jsontext"

const typeFunction = "function"

type tool struct {
	name, description text
	// schema is that of an object with no properties if the caller gave none.
	schema jsontext.Value
	strict value
}

// pastToolCall is one that the model made earlier in the conversation.
type pastToolCall struct {
	id, name, arguments text
	argumentsSource     value
}

// The modes of a toolChoice, besides typeFunction.
const (
	chooseAuto     = "auto"
	chooseNone     = "none"
	chooseRequired = "required"
)

type toolChoice struct {
	source value
	mode   string
	// name is that of the function which must be called.
	name text
}

var noParameters = jsontext.Value(`{"type":"object","properties":{}}`)

// unwrapFunction takes the rest of an object of type function, and returns the function.
func unwrapFunction(o *object) *object {
	if kind := o.take("type"); kind.given() && kind.word() != typeFunction {
		kind.cannotCarry("only function can")
	}
	function := o.take(typeFunction).required().object()
	o.refuseRest(nil)
	return function
}

func readTool(v value) tool {
	function := unwrapFunction(v.object())
	t := tool{
		name:        function.take("name").required().text(),
		description: function.take("description").text(),
		schema:      function.take("parameters").opaque(),
		strict:      function.take("strict"),
	}
	function.refuseRest(nil)
	if t.schema == nil || isEmptyObject(t.schema) {
		t.schema = noParameters
	}
	return t
}

func readPastToolCall(v value) pastToolCall {
	o := v.object()
	call := pastToolCall{id: o.take("id").required().text()}
	o.take("index") // A client that put a stream together may have left it in.
	function := unwrapFunction(o)
	call.name = function.take("name").required().text()
	call.argumentsSource = function.take("arguments")
	if call.arguments = call.argumentsSource.text(); len(call.arguments) == 0 {
		call.arguments = text(emptyObject)
	}
	function.refuseRest(nil)
	return call
}

func readToolChoice(v value, hasTools bool) toolChoice {
	choice := toolChoice{source: v, mode: chooseAuto}
	if v.raw.Kind() == '{' {
		function := unwrapFunction(v.object())
		choice.mode, choice.name = typeFunction, function.take("name").required().text()
		function.refuseRest(nil)
	} else if v.given() {
		choice.mode = v.word()
		if choice.mode != chooseAuto && choice.mode != chooseNone && choice.mode != chooseRequired {
			v.refuse("must be auto, none, required or a function")
		}
	}
	if !hasTools && choice.mode != chooseAuto && choice.mode != chooseNone {
		v.refuse("demands a tool, and there are none")
	}
	return choice
}

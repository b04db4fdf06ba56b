package dialect

import "bytes"

const (
	roleSystem    = "system"
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"
)

type message struct {
	source value
	// role is roleSystem for a developer's message too.
	role string
	// parts has no empty text, which providers refuse.
	parts      []part
	toolCalls  []pastToolCall
	toolCallID text
	// reasoning is what an earlier reply gave as reasoning_content.
	reasoning value
}

// part is an image if it has one, and otherwise text.
type part struct {
	text  text
	image *image
}

type image struct {
	source value
	url    text
	// mediaType and base64 are set for a data URL.
	mediaType string
	base64    text
}

func readMessages(v value) []message {
	messages := readList(v.required(), readMessage)
	if len(messages) == 0 {
		v.refuse("must not be empty")
	}
	return messages
}

func readMessage(v value) message {
	o := v.object()
	role := o.take("role").required()
	m := message{source: v, role: role.word()}
	content := o.take("content")
	switch m.role {
	case roleSystem, "developer":
		m.role = roleSystem
	case roleUser:
	case roleAssistant:
		m.toolCalls = readList(o.take("tool_calls"), readPastToolCall)
		m.reasoning = o.take("reasoning_content")
	case roleTool:
		m.toolCallID = o.take("tool_call_id").required().text()
		o.take("name") // Some clients repeat the name of the call that the ID stands for.
	default:
		role.cannotCarry("only system, developer, user, assistant and tool can")
	}
	m.addContent(content)
	if m.role == roleAssistant {
		m.add(part{text: o.take("refusal").text()})
	} else {
		content.required()
	}
	o.refuseRest(neutralInMessage)
	return m
}

func (m *message) addContent(v value) {
	if v.raw.Kind() != '[' {
		m.add(part{text: v.text()})
		return
	}
	for _, p := range readList(v, m.readPart) {
		m.add(p)
	}
}

func (m *message) add(p part) {
	if p.image != nil || len(p.text) > 0 {
		m.parts = append(m.parts, p)
	}
}

func (m *message) readPart(v value) (p part) {
	o := v.object()
	kind := o.take("type").required()
	switch word := kind.word(); {
	case word == "text", word == "refusal" && m.role == roleAssistant:
		p.text = o.take(word).required().text()
	case word == "image_url" && m.role == roleUser:
		p.image = readImage(o.take(word).required().object())
	default:
		kind.cannotCarry("only text can, and image_url in a user's message")
	}
	o.refuseRest(neutralInPart)
	return p
}

// readImage refuses other schemes than the web's, since they could name files of the account that all callers share.
func readImage(o *object) *image {
	source := o.take("url").required()
	o.refuseRest(neutralInImage)
	img := &image{source: source, url: source.text()}
	scheme, rest, _ := bytes.Cut(img.url, []byte(":"))
	switch lowerWord(scheme) {
	case "http", "https":
	case "data":
		header, data, _ := bytes.Cut(rest, []byte(","))
		if !bytes.HasSuffix(header, []byte(";base64")) || len(data) == 0 {
			source.cannotCarry("a data URL must hold base64")
		}
		mediaType, _, _ := bytes.Cut(header, []byte(";"))
		img.mediaType, img.base64 = lowerWord(mediaType), data
	default:
		source.cannotCarry("only http, https and data URLs can")
	}
	return img
}

func lowerWord(word []byte) string { return string(bytes.ToLower(word[:min(len(word), maxName)])) }

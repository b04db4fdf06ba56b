package fidelity

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// exchange is one row of the table. It gets a host name, a route and an upstream of its own.
type exchange struct {
	name string
	// strip is a prefix that the route matches and strips.
	strip string
	// route adds settings to the route, as entries of a YAML flow mapping.
	route string
	// breaker gives the upstream a breaker that opens on the first failure, limited gives the route a limit of
	// one request, and canary splits the upstream between two releases by cookie.
	breaker, limited, canary bool
	// unreachable leaves nothing listening at the upstream's address.
	unreachable bool
	steps       script
}

// script is steps in order. Each of the functions below returns one, and steps joins them.
type script []step

func steps(scripts ...script) script { return slices.Concat(scripts...) }

type step struct {
	side   side
	action action
	// text is the bytes to send or to get. In all of them, {host} stands for the exchange's host name.
	text  string
	pause time.Duration
}

type action string

const (
	send            action = "sends"
	startSending    action = "starts sending"
	getHead         action = "gets the head"
	getHeadOnNew    action = "gets, on a new connection, the head"
	getHeadOnSame   action = "gets, on the same connection, the head"
	getBytes        action = "gets the bytes"
	getLastChunk    action = "gets the last chunk and the trailers"
	getProblem      action = "gets the problem"
	closeConnection action = "closes"
	closeWriting    action = "half-closes"
	seeEnd          action = "sees the other side stop sending"
	seeClose        action = "sees the connection end"
	drainToClose    action = "reads until the connection ends"
	drainToReset    action = "reads until the connection is reset"
	wait            action = "waits"
	findLogged      action = "finds in the access log"
)

// side is a party to an exchange. It has one connection at a time: a caller dials when it has none, and an
// upstream moves to the connection on which the next request arrives.
type side string

const (
	caller         side = "the caller"
	secondCaller   side = "the second caller"
	upstream       side = "the upstream"
	secondUpstream side = "the upstream's second handler"
)

func (s side) does(a action, text ...string) script {
	return script{{side: s, action: a, text: strings.Join(text, "")}}
}

// sends writes its arguments in a single write.
func (s side) sends(text ...string) script { return s.does(send, text...) }

// startsSending writes while the next steps run. The other side need not take it all.
func (s side) startsSending(text ...string) script { return s.does(startSending, text...) }

// gets reads a head, which must have exactly the given fields; see matchFields. The body, if given, is the next
// bytes with any chunking undone.
func (s side) gets(head string, body ...string) script {
	return steps(s.does(getHead, head), s.getsBytes(body...))
}

func (s side) getsOnNewConnection(head string, body ...string) script {
	return steps(s.does(getHeadOnNew, head), s.getsBytes(body...))
}

func (s side) getsOnSameConnection(head string, body ...string) script {
	return steps(s.does(getHeadOnSame, head), s.getsBytes(body...))
}

func (s side) getsBytes(body ...string) script {
	if len(body) == 0 {
		return nil
	}
	return s.does(getBytes, body...)
}

func (s side) getsLastChunk(trailers ...string) script {
	return s.does(getLastChunk, lines(trailers...))
}

// getsProblem reads a whole error that the gateway made.
func (s side) getsProblem(status int, reason string) script {
	return steps(s.gets(relayed(fmt.Sprint(status, " …"),
		"Content-Type: application/problem+json", "Content-Length: …", "Cache-Control: no-store",
		"X-Tidegate-Reason: "+reason, "?Retry-After: …", mayClose)), s.does(getProblem, reason))
}

func (s side) closes() script     { return s.does(closeConnection) }
func (s side) halfCloses() script { return s.does(closeWriting) }

// seesEnd wants no further byte and a clean end, and keeps the connection for writing.
func (s side) seesEnd() script { return s.does(seeEnd) }

// seesClose wants no further byte, and no last chunk, before the connection is closed or reset.
func (s side) seesClose() script     { return s.does(seeClose) }
func (s side) drainsToClose() script { return s.does(drainToClose) }
func (s side) drainsToReset() script { return s.does(drainToReset) }

// pause is for where the passing of time is itself the subject.
func pause(d time.Duration) script { return script{{side: caller, action: wait, pause: d}} }

// logged checks the access log's line for the request whose id was seen last.
func logged(status int, endedBy, reason string) script {
	return caller.does(findLogged, ending(status, endedBy, reason))
}

func ending(status any, endedBy, reason any) string {
	return fmt.Sprintf("status %v, ended by %v, reason %q", status, endedBy, reason)
}

// lines ends each line, and then the block, with CRLF.
func lines(each ...string) string { return strings.Join(append(slices.Clone(each), "", ""), "\r\n") }

// request is the head that a caller sends, and forwarded what it must become.
func request(methodAndTarget string, fields ...string) string {
	return methodAndTarget + " HTTP/1.1\r\nHost: {host}\r\n" + lines(fields...)
}

func forwarded(methodAndTarget string, fields ...string) string {
	return request(methodAndTarget, append([]string{
		"X-Forwarded-For: 127.0.0.1", "X-Forwarded-Proto: http", "X-Forwarded-Host: {host}", "X-Request-Id: …",
	}, fields...)...)
}

// reply is the head that an upstream sends, and relayed what a final one must become.
func reply(status string, fields ...string) string {
	return "HTTP/1.1 " + status + "\r\n" + lines(fields...)
}

func relayed(status string, fields ...string) string {
	return reply(status, append([]string{"Date: …", "X-Request-Id: …"}, fields...)...)
}

// asHTTP10 changes the version in a head's first line.
func asHTTP10(head string) string { return strings.Replace(head, "HTTP/1.1", "HTTP/1.0", 1) }

const (
	chunked  = "Transfer-Encoding: chunked"
	mayClose = "?Connection: close"
)

func length(body string) string { return fmt.Sprint("Content-Length: ", len(body)) }
func chunk(data string) string  { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

func lastChunk(trailers ...string) string { return "0\r\n" + lines(trailers...) }

// asks passes a request's head to the upstream, with nothing changed but the gateway's own fields.
func asks(methodAndTarget string, fields ...string) script {
	return steps(caller.sends(request(methodAndTarget, fields...)), upstream.gets(forwarded(methodAndTarget, fields...)))
}

// answers passes a reply's head to the caller in the same way.
func answers(status string, fields ...string) script {
	return steps(upstream.sends(reply(status, fields...)), caller.gets(relayed(status, fields...)))
}

// answersOK passes a whole small reply.
func answersOK() script {
	return steps(upstream.sends(reply("200 OK", length("ok")), "ok"), caller.gets(relayed("200 OK", length("ok")), "ok"))
}

// nextIsServed shows that the breaker is closed, and that no request was repeated ahead of this one.
func nextIsServed() script { return steps(asks("GET /next"), answersOK()) }

func nextReusesBothConnections() script {
	return steps(caller.sends(request("GET /next")), upstream.getsOnSameConnection(forwarded("GET /next")), answersOK())
}

func nextGetsNewConnection() script {
	return steps(caller.sends(request("GET /next")), upstream.getsOnNewConnection(forwarded("GET /next")), answersOK())
}

func nextFindsBreakerOpen() script {
	return steps(secondCaller.sends(request("GET /next")), secondCaller.getsProblem(503, "breaker_open"))
}

// passes sends bytes that need no framing, and passesChunk a chunk, and waits until they have arrived.
func passes(from, to side, data string) script { return steps(from.sends(data), to.getsBytes(data)) }

func passesChunk(from, to side, data string) script {
	return steps(from.sends(chunk(data)), to.getsBytes(data))
}

func passesLastChunk(from, to side, trailers ...string) script {
	return steps(from.sends(lastChunk(trailers...)), to.getsLastChunk(trailers...))
}

// filler returns size bytes in which a lost, doubled or moved piece shows.
func filler(size int) string {
	const unit = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXY"
	return strings.Repeat(unit, size/len(unit)+1)[:size]
}

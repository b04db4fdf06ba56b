package canary

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	// TagHeader asks for a release on a request, and names the one that served on a reply.
	TagHeader = "X-Release-Tag"
	// BaggageKey carries the tag through services that pass on W3C baggage and no other header.
	BaggageKey    = "release-tag"
	baggageHeader = "Baggage"
	// Services must pass on baggage up to these sizes, and may drop all of it beyond them.
	maxBaggageMembers, maxBaggageBytes = 64, 8192
)

// askedTag returns the header's or, without one, the baggage's.
func askedTag(header http.Header) string {
	if tag := header.Get(TagHeader); tag != "" {
		return tag
	}
	for _, line := range header[baggageHeader] {
		for member := range strings.SplitSeq(line, ",") {
			if tag, found := tagIn(member); found {
				return tag
			}
		}
	}
	return ""
}

func tagIn(member string) (tag string, found bool) {
	key, value, _ := strings.Cut(member, "=")
	if strings.TrimSpace(key) != BaggageKey {
		return "", false
	}
	value, _, _ = strings.Cut(value, ";")
	tag, _ = url.PathUnescape(strings.TrimSpace(value)) // a malformed one names no release
	return tag, true
}

// Announce tells the upstream of the choice, in place of whatever the caller said.
func (c Choice) Announce(header http.Header) {
	announceGroups(c.ABGroups, header)
	if delete(header, TagHeader); c.Tag != "" {
		header.Set(TagHeader, c.Tag)
	}
	announceInBaggage(c.Tag, header)
}

// announceInBaggage works on the text, since a parser would reorder the other members and drop those that it dislikes.
func announceInBaggage(tag string, header http.Header) {
	lines := header[baggageHeader]
	if tag == "" && !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, BaggageKey) }) {
		return
	}
	var members []string
	if tag != "" {
		members = append(members, BaggageKey+"="+tag)
	}
	room := maxBaggageBytes - len(BaggageKey+"="+tag)
	for member := range strings.SplitSeq(strings.Join(lines, ","), ",") {
		member = strings.TrimSpace(member)
		if _, own := tagIn(member); own || member == "" || tag != "" && (len(members) == maxBaggageMembers || len(member) >= room) {
			continue
		}
		members, room = append(members, member), room-len(member)-1
	}
	if header.Del(baggageHeader); len(members) > 0 {
		header.Set(baggageHeader, strings.Join(members, ","))
	}
}

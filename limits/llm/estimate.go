package llm

import (
	"bytes"
	"slices"
)

const (
	// mediaTokens is what an image, a sound or a file is taken to cost. Its size says little of that.
	mediaTokens = 1000
	// Estimates are in quarters of a token, which is about a character of English.
	quarters = 4
)

// textQuarters estimates a JSON string from its bytes. A character of two bytes, as in Cyrillic, is about half a token,
// and a longer one, as in Chinese, a whole one.
func textQuarters(quoted []byte) (sum int64) {
	for i := 1; i < len(quoted)-1; i++ {
		switch b := quoted[i]; {
		case b == '\\' && quoted[i+1] == 'u':
			sum, i = sum+escapeQuarters(quoted[i+2:i+6]), i+5
		case b == '\\':
			sum, i = sum+1, i+1
		case b < 0x80:
			sum++
		case b >= 0xE0:
			sum += quarters
		case b >= 0xC0:
			sum += quarters / 2
		}
	}
	return sum
}

// escapeQuarters gives a character the same weight as if it were not escaped.
func escapeQuarters(hex []byte) int64 {
	surrogate := hex[0]|0x20 == 'd' && hex[1] >= '8'
	switch {
	case hex[0] == '0' && hex[1] == '0' && hex[2] < '8':
		return 1
	case hex[0] == '0' && hex[1] < '8', surrogate:
		return quarters / 2
	}
	return quarters
}

func tokensOf(estimate int64) int64 { return (estimate + quarters - 1) / quarters }

// The fields whose values are not text to the model.
var (
	linkFields   = []string{"image_url", "file_url", "file_id", "file_uri", "fileUri", "audio_url", "video_url", "image", "audio", "video"}
	packedFields = []string{"data", "file_data", "url", "result"}
	opaqueFields = []string{"signature", "encrypted_content", "thoughtSignature", "thought_signature"}
)

// sampleOf returns the start of a string, or nil if words come after that. A prompt is not spared for how it begins.
func sampleOf(quoted []byte) []byte {
	end := min(len(quoted)-1, 256)
	if bytes.IndexByte(quoted[end:], ' ') >= 0 {
		return nil
	}
	return quoted[1:end]
}

func isOpaque(field string, quoted []byte) bool {
	return slices.Contains(opaqueFields, field) && isBase64(sampleOf(quoted))
}

// isMedia goes by the field as well as the value.
func isMedia(parent, field string, quoted []byte) bool {
	switch {
	case slices.Contains(linkFields, field), field == "url" && (parent == "source" || slices.Contains(linkFields, parent)):
		start := sampleOf(quoted)
		return bytes.Contains(start[:min(len(start), len("https:"))], []byte(":")) || field == "file_id" && start != nil || isBase64(start)
	case slices.Contains(packedFields, field):
		start := sampleOf(quoted)
		return bytes.HasPrefix(start, []byte("data:")) || isBase64(start)
	}
	return false
}

func isBase64(sample []byte) bool {
	const shortest = 64
	return len(sample) >= shortest && !bytes.ContainsFunc(sample, func(r rune) bool {
		return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') && !bytes.ContainsRune([]byte(`+/=-_\`), r)
	})
}

package admin

import "encoding/json"

// OpenAPI returns the description of the API, without a node to serve it.
func OpenAPI(version string) ([]byte, error) {
	text, err := json.MarshalIndent(Site(Parts{Version: version}).(*site).api.OpenAPI(), "", "  ")
	return append(text, '\n'), err
}

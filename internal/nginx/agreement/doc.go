// Package agreement holds the differential test: on generated configs and requests, the model and a
// real nginx must give the same outcome. It has no code of its own.
//
// The default run is short and always the same. For a longer one:
//
//	go test ./internal/nginx/agreement -seed 1000 -configs 500
package agreement

package catalog

import "strings"

// A Context is a set of the kinds of block in which a directive can stand.
type Context uint16

// The contexts. ServerIf and LocationIf are the bodies of an "if" in a server and in a location.
const (
	Main Context = 1 << iota
	Events
	HTTP
	Server
	Location
	ServerIf
	LocationIf
	LimitExcept
	Upstream
	Stream
	StreamServer
	StreamUpstream
	Mail
	MailServer
)

// The contexts of each top-level block, and all of them.
const (
	AnyHTTP   = HTTP | Server | Location | ServerIf | LocationIf | LimitExcept | Upstream
	AnyStream = Stream | StreamServer | StreamUpstream
	AnyMail   = Mail | MailServer
	Anywhere  = Main | Events | AnyHTTP | AnyStream | AnyMail
)

var contextNames = [...]string{
	"main", "events", "http", "server", "location", "if in server", "if in location", "limit_except", "upstream",
	"stream", "server in stream", "upstream in stream", "mail", "server in mail",
}

// String lists the contexts as a person would name them: "http, server, if in location".
func (c Context) String() string {
	var names []string
	for i, name := range contextNames {
		if c&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

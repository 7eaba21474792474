package dialect

import (
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Port leads from outside a container to a port in it.
type Port struct {
	// Outer is 0 where it is chosen at run time.
	Outer, Inner int
	// Address is the one of the host to which Compose binds Outer, or is empty.
	Address string
	// By is the Service, as in "Service/shop/web", or "ports" in a Compose file.
	By string
	// Pos is where Inner is written, which for a named targetPort is the containerPort.
	Pos source.Pos
	// Label is the port's appProtocol or else its name.
	Label string
	UDP   bool
}

// A Service is one of a Compose project.
type Service struct {
	// Node has its name as its key. Its files are merged, and its variables replaced where they are known.
	*kube.Node
	Published []Port
	// Project holds all the services, this one too.
	Project []*Service
}

// Names gives the hosts by which other services reach it. Some may be empty.
func (s *Service) Names() []string {
	names := []string{s.Key, "tasks." + s.Key, s.Get("container_name").String(), s.Get("hostname").String()}
	for _, network := range s.Get("networks").Fields() {
		for _, alias := range network.Get("aliases").Items() {
			names = append(names, alias.Value)
		}
	}
	return names
}

// Package natsnet runs real NATS servers on loopback for tests and benchmarks, and kills and partitions them.
package natsnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/souk-market/souk/internal/child"
)

// Options describe a Network.
type Options struct {
	Servers int
	// Cuttable leads the routes between servers through Links.
	Cuttable bool
	// NoSync leaves the servers at NATS's default, under which an acknowledged message may not be on disk.
	NoSync bool
	// Settings are added to each server's configuration.
	Settings string
}

// Network is a set of servers with JetStream, clustered if there are several.
type Network struct {
	Servers []*Server
	links   Links
}

// Server is one nats-server. Its Process is replaced by Start.
type Server struct {
	*child.Process
	Name string
	// Address takes clients, and Monitor is the URL of the monitoring port.
	Address, Monitor string
	// Dir holds its streams.
	Dir string
	// Routes are its links to and from the other servers, if the network is cuttable.
	Routes Links

	group               *child.Group
	program, configFile string
	routeAddress        string
}

// Start runs the servers in a group, which ends them. They may not have elected a leader yet when it returns.
func Start(ctx context.Context, group *child.Group, options Options) (*Network, error) {
	program, err := build(ctx)
	if err != nil {
		return nil, err
	}
	address := func() string {
		reserved, failure := group.Address()
		err = errors.Join(err, failure)
		return reserved
	}
	n, nowhere := &Network{}, address()
	for i := range options.Servers {
		name := fmt.Sprint("nats", i+1)
		n.Servers = append(n.Servers, &Server{
			Name: name, Address: address(), Monitor: "http://" + address(), routeAddress: address(),
			Dir: filepath.Join(group.Dir, name), configFile: filepath.Join(group.Dir, name+".conf"), group: group, program: program,
		})
	}
	for _, s := range n.Servers {
		if err == nil {
			err = n.configure(s, options, nowhere)
		}
		if err == nil {
			err = s.Start(ctx)
		}
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Network) configure(s *Server, options Options, nowhere string) error {
	sync := "sync_interval: always"
	if options.NoSync {
		sync = ""
	}
	config := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {\nstore_dir: %q\n%s\n}\n%s\n",
		s.Name, s.Address, strings.TrimPrefix(s.Monitor, "http://"), s.Dir, sync, options.Settings)
	var routes []string
	for _, other := range n.Servers {
		if other == s {
			continue
		}
		address := other.routeAddress
		if options.Cuttable {
			link, err := n.link(address)
			if err != nil {
				return err
			}
			address, s.Routes, other.Routes = link.Address(), append(s.Routes, link), append(other.Routes, link)
		}
		routes = append(routes, fmt.Sprintf("%q", "nats://"+address))
	}
	if len(routes) > 0 {
		// Servers pass each other's addresses on, to clients too, and those would lead round the links.
		config += fmt.Sprintf("cluster {\nname: souk\nlisten: %q\nadvertise: %q\nno_advertise: true\nroutes: [%s]\n}\n",
			s.routeAddress, nowhere, strings.Join(routes, ", "))
	}
	return os.WriteFile(s.configFile, []byte(config), 0o600)
}

func (n *Network) link(to string) (*Link, error) {
	link, err := newLink(to)
	if err == nil {
		n.links = append(n.links, link)
	}
	return link, err
}

// ClientLinks returns new links to the servers, in their order, for one client.
func (n *Network) ClientLinks() (links Links, err error) {
	for _, s := range n.Servers {
		link, err := n.link(s.Address)
		if err != nil {
			return nil, err
		}
		links = append(links, link)
	}
	return links, nil
}

// Flags make `souk serve` a node on these servers, reached through the links if any are given.
func (n *Network) Flags(links ...*Link) (flags []string) {
	for i, s := range n.Servers {
		address := s.Address
		if len(links) > 0 {
			address = links[i].Address()
		}
		flags = append(flags, "--cluster", "nats://"+address, "--cluster-monitor", s.Monitor)
	}
	return flags
}

// Close ends the links.
func (n *Network) Close() { n.links.close() }

// Start runs the server on the streams that it has, and returns once it takes connections.
func (s *Server) Start(ctx context.Context) (err error) {
	if s.Process, err = s.group.Start(s.Name, exec.Command(s.program, "--config", s.configFile)); err != nil {
		return err
	}
	return s.Await(ctx, func() error {
		conn, err := net.Dial("tcp", s.Address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

package clustertest

import (
	"io/fs"
	"os"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
)

// nfsLease is how long an NFSv4 server waits for a dead client to give a delegation back.
const nfsLease = 90 * time.Second

// DelegateFiles makes the shared storage an NFSv4 server that delegates each file to the machines that read it. After
// such a machine loses power, nobody can replace the file until the machine's lease has run out. The next
// [Machine.SetStorage] undoes this for that machine.
// With honoursDirect, a read with O_DIRECT takes no delegation. NFS 4.0 does not offer that.
func (c *Cluster) DelegateFiles(honoursDirect bool) {
	server := &nfsServer{honoursDirect: honoursDirect, holders: map[string]map[*Machine]bool{}, renewed: map[*Machine]time.Time{}}
	for _, m := range c.all {
		m.Juju.Mount(SharedStorage, &nfsClient{Fs: view{Fs: c.storage, machine: m}, machine: m, server: server})
	}
}

type nfsServer struct {
	honoursDirect bool
	holders       map[string]map[*Machine]bool
	renewed       map[*Machine]time.Time
}

type nfsClient struct {
	afero.Fs
	machine *Machine
	server  *nfsServer
}

// recall takes a file back from the machines that hold it.
func (n *nfsClient) recall(name string) error {
	for holder := range n.server.holders[name] {
		if !holder.Juju.IsOn() && n.machine.cluster.Now().Sub(n.server.renewed[holder]) < nfsLease {
			return &fs.PathError{Op: "recall", Path: name, Err: machine.ErrHung}
		}
	}
	delete(n.server.holders, name)
	return nil
}

func (n *nfsClient) Open(name string) (afero.File, error) { return n.OpenFile(name, os.O_RDONLY, 0) }

func (n *nfsClient) OpenFile(name string, flag int, mode fs.FileMode) (afero.File, error) {
	n.server.renewed[n.machine] = n.machine.cluster.Now()
	if flag&(os.O_WRONLY|os.O_RDWR) != 0 {
		if err := n.recall(name); err != nil {
			return nil, err
		}
	} else if flag&machine.OpenDirect == 0 || !n.server.honoursDirect {
		if n.server.holders[name] == nil {
			n.server.holders[name] = map[*Machine]bool{}
		}
		n.server.holders[name][n.machine] = true
	}
	return n.Fs.OpenFile(name, flag, mode)
}

func (n *nfsClient) Rename(from, to string) error {
	if err := n.recall(to); err != nil {
		return err
	}
	return n.Fs.Rename(from, to)
}

func (n *nfsClient) Remove(name string) error {
	if err := n.recall(name); err != nil {
		return err
	}
	return n.Fs.Remove(name)
}

//go:build !linux

package keeper

import (
	"errors"
	"syscall"
)

var errNoNamespaces = errors.New("only Linux has namespaces")

func namespaces() (*syscall.SysProcAttr, error) { return nil, errNoNamespaces }

func isolate([]string, string) (walls, error) { return nil, errNoNamespaces }

func bindAnywhere(string, string, syscall.RawConn) error { return errNoNamespaces }

func limitMemory(int) {}

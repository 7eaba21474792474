// Package schema says, offline, what an API server would refuse in an object.
package schema

package model

import "reflect"

// Derived gives the one value of type T that belongs to a config, so that callers who do not know of
// each other can share what they work out from it. The value lives as long as the config.
func Derived[T any](c *Config, derive func() *T) *T {
	key := reflect.TypeFor[T]()
	value, ok := c.derived.Load(key)
	if !ok {
		value, _ = c.derived.LoadOrStore(key, derive())
	}
	return value.(*T)
}

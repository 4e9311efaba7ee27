// Package model is ent's client for the types in package schema.
package model

//go:generate go tool ent generate ./schema

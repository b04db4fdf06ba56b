// Package sdks runs providers' own clients through the gateway, against a stand-in for the provider.
package sdks

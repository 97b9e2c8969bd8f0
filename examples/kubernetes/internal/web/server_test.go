package web

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyLoopbackIsOpen(t *testing.T) {
	for address, want := range map[string]bool{"127.0.0.1": false, "::1": false, "0.0.0.0": true, "::": true, "192.0.2.1": true} {
		assert.Equal(t, want, Config{}.secures(net.ParseIP(address)), address)
		assert.True(t, Config{SecureLoopback: true}.secures(net.ParseIP(address)), address)
		assert.True(t, Config{CertFile: "tls.crt"}.secures(net.ParseIP(address)), address)
	}
}

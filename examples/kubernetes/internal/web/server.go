package web

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// Config says where and how to serve.
type Config struct {
	Address string
	// SecureLoopback treats loopback like any other address.
	SecureLoopback bool
	// CertFile and KeyFile replace the self-signed certificate, and ask for HTTPS and tokens on any address.
	CertFile, KeyFile string
}

// secures reports whether a listener needs HTTPS and tokens. It goes by the address that was bound, and not by a name.
func (c Config) secures(bound net.IP) bool {
	return c.SecureLoopback || c.CertFile != "" || !bound.IsLoopback()
}

// Serve answers requests until the result is closed. The cluster's API server checks tokens.
func Serve(ctx context.Context, config Config, cluster *rest.Config, endpoints Endpoints) (io.Closer, error) {
	listener, err := net.Listen("tcp", config.Address)
	if err != nil {
		return nil, err
	}
	protect := guard(unguarded)
	secure := config.secures(listener.Addr().(*net.TCPAddr).IP)
	if secure {
		var settings *tls.Config
		if settings, err = config.tls(ctx); err == nil {
			protect, err = delegate(cluster)
		}
		if err != nil {
			listener.Close()
			return nil, err
		}
		listener = tls.NewListener(listener, settings)
	}
	server := &http.Server{Handler: endpoints.handler(protect), ReadTimeout: patience, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	go func() { _ = server.Serve(listener) }() // if it stops, the liveness probe fails
	slog.Info("listening", "address", listener.Addr().String(), "https", secure)
	return server, nil
}

func (c Config) tls(ctx context.Context) (*tls.Config, error) {
	source, err := c.certificate(ctx)
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.X509KeyPair(source.CurrentCertKeyContent())
		return &pair, err
	}}, nil
}

func (c Config) certificate(ctx context.Context) (dynamiccertificates.CertKeyContentProvider, error) {
	const name = "berth-scheduler"
	if c.CertFile == "" {
		certificate, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
		if err != nil {
			return nil, err
		}
		return dynamiccertificates.NewStaticCertKeyContent(name, certificate, key)
	}
	files, err := dynamiccertificates.NewDynamicServingContentFromFiles(name, c.CertFile, c.KeyFile)
	if err != nil {
		return nil, err
	}
	go files.Run(ctx, 1)
	return files, nil
}

package validate

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// handle makes the checks of a directive that the catalog's forms cannot express, and records what
// it declares. The number of arguments is right, but their values may not be.
func (c *checker) handle(u use) {
	switch u.spec.Module {
	case "core", "events":
		c.handleMain(u)
	case "http_core", "stream_core", "mail_core":
		c.handleCore(u)
	case "http_rewrite":
		c.handleRewrite(u)
	case "http_upstream", "stream_upstream":
		c.handleUpstream(u)
	case "http_proxy", "http_fastcgi", "http_uwsgi", "http_scgi", "http_grpc", "http_memcached", "http_tunnel", "stream_proxy":
		c.handleBackend(u)
	case "http_log", "stream_log":
		c.handleLog(u)
	case "http_limit_req", "http_limit_conn", "stream_limit_conn":
		c.handleLimit(u)
	case "http_ssl", "stream_ssl", "mail_ssl":
		c.handleTLS(u)
	default:
		c.handleOther(u)
	}
}

func (c *checker) handleMain(u use) {
	switch u.Name {
	case "include":
		c.cannotSee(u.in, "the include at "+u.Pos.String()+", which could not be read")
	case "load_module":
		c.loadModule(u)
	case "error_log":
		c.errorLog(u)
	case "thread_pool":
		c.threadPool(u)
	case "worker_cpu_affinity":
		c.cpuAffinity(u)
	case "debug_connection":
		c.networkOrHost(u)
	}
}

func (c *checker) handleCore(u use) {
	switch u.Name {
	case "listen":
		c.listen(u)
	case "server_name":
		if u.in.section.family != catalog.AnyMail {
			c.serverName(u)
		}
	case "location":
		c.location(u)
	case "root", "alias":
		c.root(u)
	case "error_page":
		c.errorPage(u)
	case "error_log":
		c.errorLog(u)
	case "resolver":
		c.resolver(u)
	case "open_file_cache":
		c.cacheWithMax(u)
	case "disable_symlinks":
		c.disableSymlinks(u)
	case "client_body_temp_path":
		c.tempPath(u)
	case "connection_pool_size", "request_pool_size":
		c.poolSize(u)
	case "aio":
		c.aio(u)
	}
}

func (c *checker) handleOther(u use) {
	switch u.Name {
	case "allow", "deny":
		c.accessRule(u)
	case "set_real_ip_from":
		c.networkOrHost(u)
	case "geoip_proxy":
		c.network(u.Directive, u.Args[0])
	case "map_hash_max_size", "map_hash_bucket_size":
		c.mustPrecede(u, "map")
	case "geo":
		c.geoSource(u)
	case "try_files":
		c.tryFiles(u)
	case "index":
		c.noEmptyArgument(u, u.Args)
	case "sub_filter":
		c.subFilter(u)
	case "expires":
		c.expires(u)
	case "mirror", "http2_push":
		c.offStandsAlone(u)
	case "valid_referers":
		c.validReferers(u)
	case "gzip_disable":
		for _, pattern := range u.Args {
			c.compile(u.Directive, pattern)
		}
	case "gzip_window", "gzip_hash", "http2_streams_index_size":
		c.powerOfTwo(u)
	case "http2_pool_size":
		c.poolSize(u)
	case "charset", "source_charset":
		if name, ok := strings.CutPrefix(u.Args[0], "$"); ok {
			c.wholeVariable(u, name)
		}
	case "charset_map":
		c.charsetMap(u)
	case "userid_mark":
		c.useridMark(u)
	case "modern_browser":
		c.modernBrowser(u)
	case "image_filter":
		c.imageFilter(u)
	case "pass":
		c.streamPass(u)
	case "auth_http":
		c.endpoint(u, strings.TrimPrefix(u.Args[0], "http://"), true)
	}
}

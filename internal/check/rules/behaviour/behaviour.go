// Package behaviour holds the rules about configs that nginx accepts, and that do not do what they say.
//
// A finding that one request can show carries that request, and the evaluator has run it. Where the
// request meets code or text that cannot be read, the finding is no error. Holes are the security
// package's subject, and the way a config is put together from files that of the includes package.
package behaviour

import "github.com/ngxproof/ngxproof/internal/check/rule"

// Family is the rules about what becomes of requests.
var Family = rule.Family{Name: "Behaviour", Rules: []*rule.Rule{
	unreachableLocation, literalLocationPattern, regexOutranksPrefix, missingNamedLocation, unusedNamedLocation,
	unreachableServer, impossibleServerName, noDefaultServer, listenMismatch, missingListen,
	lostResponseHeader, lostRequestHeader, lostSetting, malformedHeader, headerWithoutAlways, brokenWebSocket,
	proxyPassSlash, droppedPath, droppedQuery, decodedPath,
	missingResolver, invalidBackendURL, staleBackendAddress, missingBackendSNI, backendProtocolMismatch, ineffectiveKeepalive, wrongModuleSetting,
	redirectLoop, rewriteLoop, proxyLoop, malformedRedirect, unservedRedirect,
	returnHidesLocation, deadDirective, ifDropsSetting, missingCapture, overwrittenCapture,
	rootRepeatsLocation, brokenAlias, missingRoot, missingMIMETypes, missingScriptFilename, brokenTryFiles,
	portInRedirect, unreachableErrorPage, ineffectiveBodyLimit, brokenAuthRequest, upstreamNameAsHost,
	splitVariable, literalMapKey, literalCondition, invalidJSONLog, misreadUnit, ineffectiveLimit, ineffectiveSetting,
}}

package admin

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/tidegate/tidegate/web"
)

// registerConsole serves the console's files, which need no token, and adds the calls that its pages rest on.
func (s *site) registerConsole(engine *gin.Engine) {
	reads := []string{http.MethodGet, http.MethodHead}
	for path, file := range web.Files() {
		engine.Match(reads, path, gin.WrapH(file))
	}
	page := gin.WrapF(web.ServePage)
	engine.Match(reads, "/", page)
	for _, section := range web.Sections {
		engine.Match(reads, section, page)
		engine.Match(reads, section+"/*rest", page)
	}
	s.registerRoutes()
	s.registerFields()
	s.registerConsumers()
	s.registerShedding()
	s.registerReasons()
}

package admin

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/telemetry"
)

type monitoringSite struct{ http.Handler }

// MonitoringSite returns what `admin.monitoring` serves. The API is absent from it, so no token opens anything there.
func MonitoringSite(node Node, reporter *telemetry.Reporter) listen.Site {
	return monitoringSite{newSite(Parts{Node: node, Reporter: reporter}, func(_ *site, c *gin.Context) {
		if !node.Access().knows(c.Request) {
			refuse(c, unknownHost())
		}
	}).engine}
}

func (monitoringSite) Front() listen.Front { return listen.Front{} }

func (monitoringSite) RefuseConnection(w http.ResponseWriter, _ string, reason record.Reason) {
	refuseConnection(w, reason, "admin.monitoring")
}

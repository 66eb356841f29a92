// The tabs at the top, and the pages under each. A new part of the product adds an entry here.
//
// `pages` are by the first word of their address, and the tab leads to the first of them. A page is
// made by a function of (app, name). It has load(), which fetches what it shows, and view(), which
// describes it. One that is costly to load may give its own intervalMs.
// A `kraftTitle` is for a cluster in KRaft mode, and a tab with no title is not shown.

import { applicationPage } from "./pages/application.js";
import { applicationsPage } from "./pages/applications.js";
import { clusterPage } from "./pages/cluster.js";
import { connectorPage } from "./pages/connector.js";
import { connectorsPage } from "./pages/connectors.js";
import { groupPage } from "./pages/group.js";
import { groupsPage } from "./pages/groups.js";
import { quorumPage } from "./pages/quorum.js";
import { schemaPage } from "./pages/schema.js";
import { sqlPage } from "./pages/sql.js";
import { subjectPage } from "./pages/subject.js";
import { subjectsPage } from "./pages/subjects.js";
import { timelinePage } from "./pages/timeline.js";
import { topicPage } from "./pages/topic.js";
import { znodesPage } from "./pages/znodes.js";

export const SECTIONS = [
  { title: "Cluster", pages: { "": clusterPage, topic: topicPage } },
  { title: "Groups", pages: { groups: groupsPage, group: groupPage } },
  { title: "Schemas", pages: { subjects: subjectsPage, subject: subjectPage, schema: schemaPage } },
  { title: "Streams", pages: { applications: applicationsPage, application: applicationPage } },
  { title: "SQL", pages: { sql: sqlPage } },
  { title: "Connect", pages: { connectors: connectorsPage, connector: connectorPage } },
  { title: "Timeline", pages: { timeline: timelinePage } },
  { title: null, kraftTitle: "Quorum", pages: { quorum: quorumPage } },
  { title: "ZooKeeper", kraftTitle: "Metadata", pages: { zookeeper: znodesPage } },
];

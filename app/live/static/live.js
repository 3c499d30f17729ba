// Each module shows one part of the session's board, and sends that part's orders.

import "./status.js";
import "./controls.js";
import "./jobs.js";
import "./readouts.js";
import "./picture.js";
import "./runs.js";
import { listen } from "./link.js";

listen();

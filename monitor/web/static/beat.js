// Runs as a worker: a browser slows a hidden tab's own timers to one a minute, and the horn too.

setInterval(() => postMessage(null), 400);

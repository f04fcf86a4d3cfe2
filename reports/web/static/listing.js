// The bulletins and the track record, which are whole without scripts.
"use strict";

explainOutlooks();
watchForNews((changed) => changed && announce(say("web.news.reload")));

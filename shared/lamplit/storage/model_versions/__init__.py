"""Lets several versions of a model share one stored value, as they do in a deploy or after a rollback.

The rules, each with the modules that keep it:

1. A write is refused unless the stored text reads back as the value that was written (`codec`).
2. A write keeps the fields that its version does not know, each with the object that had it (`unknown_fields`, which
   asks `origins` and `matching` where that object is now). They never make a read fail (`extra_fields`).
3. A renamed field is stored under all of its names, and the latest edit wins (`renames`, which asks `older_names`
   what they are and `layout` where they apply).
4. A version refuses a value in which a later one has converted one of its fields, or converts it back (`conversions`,
   which asks `trials` what a validator does, in a `dry_run`).
5. A default that nobody chose does not pass for data, or a later version might convert it over a real value
   (`set_aside_defaults`).
6. What a read makes up, such as a new id, is stored by that read (`made_up_fields`).

A value is stored as the model's JSON, under its field names. An object can have two more kinds of key:

    {"$was:title": "heading", "heading": "Tea", "title": "Tea", "$default:cents": 0}

`$was:title` is a mark, which says that `title` is an older name of `heading`. `$default:cents` is a default that is
set aside. The order of the keys matters, as `renames` explains. `stored_text` puts the JSON into an item.
"""

from lamplit.storage.model_versions.codec import Codec, Model, Written

__all__ = ["Codec", "Model", "Written"]

//! Plane geometry, point sets and their topology.

mod conversion;
mod depth;
mod distances;
mod hull;
mod length;
mod monomials;
mod nearest;
mod polygons;
mod predicates;
mod proximity;
mod sites;
mod triangles;
mod triangulation;

crate::declare::subjects!(conversion, depth, distances, hull, polygons, proximity, triangles);
